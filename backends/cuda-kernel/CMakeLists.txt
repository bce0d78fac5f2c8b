xcopy_add_backend(cuda-kernel backend.c box.c describe.c dma.c gpu.c image.c launch.c outline.c
  part.c patch.c patch_plan.c scheme.c slab.c tables.c tile.c values.c view.c walk.c)
target_link_libraries(xcopy-cuda-kernel PRIVATE xcopy-driver xcopy-host)
xcopy_inline_across_files(xcopy-cuda-kernel)
foreach(module box dma patch tile view)
  xcopy_embed_kernels(xcopy-cuda-kernel xc_${module}_code device/${module}.cu)
endforeach()
