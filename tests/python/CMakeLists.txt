# tools/run-tests runs pytest itself. This adds the tests of GPU arrays that need no framework.
find_package(Python REQUIRED COMPONENTS Interpreter)
xcopy_add_fake_driver_test(python
  ${CMAKE_COMMAND} -E env PYTHONPATH=${PROJECT_BINARY_DIR}/python
  ${Python_EXECUTABLE} -m pytest -q --tb=short -p no:cacheprovider -k driver ${CMAKE_CURRENT_SOURCE_DIR})
