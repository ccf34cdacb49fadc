/* Transposes a matrix on the stand-in runtime, and checks the result.
 *
 * usage: transpose ITERATIONS [TOOL]
 * With TOOL, the program attaches that tool around its iterations and then detaches it. */
#include <stdio.h>
#include <stdlib.h>

#include "../standin/standin.h"

enum { SIDE = 64, CELLS = SIDE * SIDE };

struct matrices {
    int *from, *to;
};

static void fill(size_t cell, void *arguments) { ((struct matrices *)arguments)->from[cell] = (int)cell; }

static void transpose(size_t cell, void *arguments) {
    struct matrices *matrices = arguments;
    matrices->to[cell % SIDE * SIDE + cell / SIDE] = matrices->from[cell];
}

int main(int argc, char **argv) {
    int iterations = argc > 1 ? atoi(argv[1]) : 1;
    const char *tool = argc > 2 ? argv[2] : NULL;
    struct matrices matrices = {calloc(CELLS, sizeof(int)), calloc(CELLS, sizeof(int))};

    standin_init();
    standin_launch("fill", fill, CELLS, &matrices);
    int errors = tool ? standin_attach(tool) : 0;
    for (int i = 0; i < iterations; i++) standin_launch("transpose", transpose, CELLS, &matrices);
    errors += tool ? standin_detach() : 0;

    for (int cell = 0; cell < CELLS; cell++) errors += matrices.to[cell] != cell % SIDE * SIDE + cell / SIDE;
    printf("transpose: %d errors\n", errors);
    free(matrices.from);
    free(matrices.to);
    return errors != 0;
}
