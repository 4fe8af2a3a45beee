//! Several directions in one request.

use super::{check, refuses};

#[test]
fn results_come_back_one_for_each_direction() {
    check(
        "typedef struct { double value, slopes[2]; } Slopes;
         typedef struct { double dx[2], dy[2]; } Adjoints;
         typedef struct { float slopes[3]; } Singles;
         typedef struct { double re, im; } Complex;
         Slopes __enzyme_fwddiff_slopes(void *, ...);
         Singles __enzyme_fwddiff_singles(void *, ...);
         Adjoints __enzyme_autodiff_adjoints(void *, ...);
         static double xyy(double x, double y) { return x * y * y; }
         static float cube(float x) { return x * x * x; }
         static double norm(Complex z) { return z.re * z.re + z.im * z.im; }",
        "Slopes s = __enzyme_fwddiff_slopes(xyy, enzyme_primal_return, enzyme_width, 2, 2.0, 1.0, 0.0, 3.0, 0.0, 1.0);
         show(s.value), show_all(2, s.slopes);
         Adjoints a = __enzyme_autodiff_adjoints(xyy, enzyme_width, 2, 2.0, 3.0);
         show_all(2, a.dx), show_all(2, a.dy);
         Singles c = __enzyme_fwddiff_singles(cube, enzyme_width, 3, 2.0f, 1.0f, 2.0f, 3.0f);
         for (int i = 0; i < 3; i++) show(c.slopes[i]);
         Complex z = {3, 4}, u = {1, 0}, v = {0, 10};
         s = __enzyme_fwddiff_slopes(norm, enzyme_primal_return, enzyme_width, 2, enzyme_dup, z, u, v);
         show_all(2, s.slopes);",
        &[18.0, 9.0, 12.0, 9.0, 9.0, 12.0, 12.0, 12.0, 24.0, 36.0, 6.0, 80.0],
    );
}

#[test]
fn the_function_runs_once_and_each_direction_has_its_own_memory() {
    check(
        "static int runs;
         static double scratch[2];
         typedef union { double number; long integer; double *address; } Cell;
         static volatile int one = 1;
         static void f(const double *x, double *y) {
           runs++;
           double *kept = malloc(sizeof *kept);
           Cell cells[2];
           *kept = x[0] * x[1], scratch[one] = x[1] * x[1];
           cells[one].address = kept, cells[1 - one].number = 3 * x[0];
           y[0] = *cells[one].address + cells[1 - one].number, y[1] = scratch[one];
           free(kept);
         }",
        "double x[] = {2, 5}, y[2], identity[2][2] = {{1, 0}, {0, 1}}, columns[2][2], rows[2][2] = {{0}};
         __enzyme_fwddiff(f, enzyme_width, 2, x, identity[0], identity[1], enzyme_dupnoneedv, sizeof y, y, columns);
         __enzyme_autodiff(f, enzyme_width, 2, enzyme_dupv, 16, x, rows, y, identity[0], identity[1]);
         show(runs), show_all(4, columns[0]), show_all(4, rows[0]), show_all(4, identity[0]);",
        &[2.0, 8.0, 0.0, 2.0, 10.0, 8.0, 2.0, 0.0, 10.0, 0.0, 0.0, 0.0, 0.0],
    );
}

#[test]
fn long_loops_are_right_with_a_tiny_budget() {
    check(
        "size_t __adjoin_tape_peak(void);
         static volatile int size = 2;
         static void in_place(int steps, const double *x, double *y) {
           y[0] = x[0], y[1] = x[1];
           for (int i = 0, n = size; i < steps; i++)
             for (int j = 0; j < n; j++) y[j] += 1e-5 * sin(y[1 - j]) * y[j];
         }
         static void renewing(int steps, const double *x, double *y) {
           double *state = memcpy(malloc(16), x, 16);
           for (int i = 0; i < steps; i++) {
             double *next = malloc(16);
             next[0] = state[0] + 1e-3 * sin(state[1]), next[1] = state[1] - 1e-3 * sin(state[0]);
             free(state), state = next;
           }
           y[0] = state[0], y[1] = state[1], free(state);
         }
         #define ERROR(f) { \\
           double x[] = {0.3, 0.7}, y[2], identity[2][2] = {{1, 0}, {0, 1}}, columns[2][2], rows[2][2] = {{0}}; \\
           __enzyme_fwddiff(f, enzyme_width, 2, steps, enzyme_dupv, 16, x, identity, enzyme_dupv, 16, y, columns); \\
           __enzyme_autodiff(f, enzyme_tape_budget, 1 << 16, enzyme_width, 2, steps, enzyme_dupv, 16, x, rows, \\
                             enzyme_dupv, 16, y, identity); \\
           for (int i = 0; i < 4; i++) show(rows[i / 2][i % 2] / columns[i % 2][i / 2]); }",
        "volatile int steps = 50000;
         ERROR(renewing) ERROR(in_place) show(__adjoin_tape_peak() < 4 * steps);",
        &[1.0; 9],
    );
}

#[test]
fn a_width_that_does_not_fit_is_refused() {
    let request = |arguments| {
        format!("double f(double x) {{ return x; }}\nvoid g(int n, double x) {{ __enzyme_fwddiff(f, {arguments}); }}")
    };
    refuses(&request("enzyme_width, n, x, x"), &["not known at compile time"]);
    refuses(&request("enzyme_width, 0, x"), &["the width is 0", "from 1 to 256"]);
    refuses(&request("enzyme_width, x, x"), &["`width` is not followed by an integer"]);
    refuses(&request("enzyme_width, 2, x, x"), &["too few arguments"]);
    refuses(&request("enzyme_width, 2, enzyme_dupv, 8, x, x"), &["cannot be dupv"]);
}
