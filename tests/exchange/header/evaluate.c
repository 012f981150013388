/* Each line is an expression. Prints its kind and value, or "error". */
#include "kernels.h"

static void evaluate(wb_selection *s, void *line) {
    wbi_scope scope = {NULL, wbi_read_list(s, "n=1000, zero=0, x=-2.5, T=half, größe=7")};
    const wbi_value value = wbi_evaluate(s, &scope, (const char *)line);
    printf("%d %s\n", (int)value.kind, wbi_spelt(s, &value));
}

int main(void) {
    static char line[1 << 16];
    static wb_selection s;
    while (fgets(line, sizeof line, stdin)) {
        line[strcspn(line, "\n")] = 0;
        if (wbi_try(&s, evaluate, line)) puts("error");
        wb_release(&s);
    }
    return 0;
}
