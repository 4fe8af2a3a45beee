//! Tangents of structs, tangents that are NaN, and partial derivatives that are infinite.

use super::check;

#[test]
fn a_struct_in_two_registers_is_followed_by_its_whole_tangent() {
    check(
        "typedef struct { double re, im; } Complex;
         typedef struct { double metres; } Length;
         typedef struct { int power; double base; } Power;
         static double norm(Complex z) { return z.re * z.re + z.im * z.im; }
         static double area(Length a, Length b) { return a.metres * b.metres; }
         static double raise(Power p) { return pow(p.base, p.power); }",
        "Complex z = {3, 4}, dz = {1, 10};
         show(__enzyme_fwddiff(norm, z, dz)), show(__enzyme_fwddiff(norm, enzyme_dup, z, dz));
         show(__enzyme_fwddiff(norm, z.re, dz.re, z.im, dz.im));
         show(__enzyme_fwddiff(area, (Length){3}, (Length){1}, (Length){4}, (Length){10}));
         show(__enzyme_fwddiff(raise, (Power){3, 2}, (Power){0, 10}));",
        &[86.0, 86.0, 86.0, 34.0, 120.0],
    );
}

#[test]
fn a_nan_travels_along_real_dependencies_only() {
    check(
        "static void f(int n, const double *x, double *y) {
           double *squares = malloc(n * sizeof *x);
           for (int i = 0; i < n; i++) squares[i] = x[i] * x[i];
           y[0] = squares[0] * x[1];
           y[1] = x[2] > 0 ? x[1] : x[0];
           y[2] = fmax(x[1], x[2]) + floor(x[0]) + copysign(x[2], x[0]);
           y[3] = 0;
           for (int i = 1; i < n; i++) y[3] += squares[i] * x[i];
           free(squares);
         }",
        "volatile int n = 3;
         double x[] = {0, 0, 5}, y[4], dx[3][3] = {{NAN}, {0, NAN}, {0, 0, NAN}}, dy[2][3][4];
         for (int j = 0; j < 3; j++) __enzyme_fwddiff(f, n, x, dx[j], y, dy[0][j]);
         __enzyme_fwddiff(f, enzyme_width, 3, n, x, dx[0], dx[1], dx[2], y, dy[1][0], dy[1][1], dy[1][2]);
         for (int i = 0; i < 24; i++) show(isnan(dy[i / 12][i / 4 % 3][i % 4]) != 0);",
        &[[1.0, 0.0, 0.0, 0.0], [1.0, 1.0, 0.0, 1.0], [0.0, 0.0, 1.0, 1.0]].concat().repeat(2),
    );
}

#[test]
fn a_zero_tangent_times_an_infinite_partial_is_zero_in_every_kind_of_loop() {
    check(
        "static double sum(int n, const double *x) {
           double total = 0;
           for (int i = 0; i < n; i++) total += asin(x[i]);
           return total;
         }
         static double search(int n, const double *x) {
           double total = 0;
           for (int i = 0; i < n; i++) {
             total += asin(x[i]);
             if (total > 2) return 2 * total;
           }
           return total;
         }
         static double map(int n, const double *x) {
           double *y = malloc(n * sizeof *y), total = 0;
           for (int i = 0; i < n; i++) y[i] = asin(x[i]);
           for (int i = 0; i < n; i++) total += y[i];
           return free(y), total;
         }
         static double update(int n, double *x) {
           for (int i = 0; i < n; i++) x[i] = asin(x[i]);
           return x[0] + x[1] + x[2];
         }",
        "volatile int n = 3;
         double x[] = {1, 0.6, 0}, dx[] = {0, 4, 1};
         show(__enzyme_fwddiff(sum, n, x, dx)), show(__enzyme_fwddiff(search, n, x, dx));
         show(__enzyme_fwddiff(map, n, x, dx)), show(__enzyme_fwddiff(update, n, x, dx));",
        &[6.0, 10.0, 6.0, 6.0],
    );
}
