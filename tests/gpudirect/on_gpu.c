/* Runs a command as a GPU test: where there is no GPU, it skips or fails as the others do. */
#include <stdio.h>
#include <unistd.h>

#include "support/support.h"

int main(int argc, char **argv)
{
    if (argc < 2)
        return EXIT_FAILURE;
    test_require_gpu();
    execv(argv[1], argv + 1);
    perror(argv[1]);
    return EXIT_FAILURE;
}
