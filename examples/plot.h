// Writes curves and points to an SVG file, for the examples.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>

typedef struct {
  const char *label;
  int count;
  const double *x, *y;
  int as_points;
} Series;

static void plot(const char *path, const char *title, int count, const Series *all) {
  static const char *const COLOURS[] = {"#1f77b4", "#d62728", "#2ca02c", "#9467bd"};
  double left = INFINITY, right = -INFINITY, low = INFINITY, high = -INFINITY;
  for (const Series *s = all; s < all + count; s++)
    for (int i = 0; i < s->count; i++)
      left = fmin(left, s->x[i]), right = fmax(right, s->x[i]), low = fmin(low, s->y[i]), high = fmax(high, s->y[i]);
  FILE *file = fopen(path, "w");
  if (!file) perror(path), exit(1);
  fprintf(file,
          "<svg xmlns='http://www.w3.org/2000/svg' width='720' height='400' font-family='sans-serif' font-size='13'>\n"
          "<rect width='720' height='400' fill='white'/><rect x='60' y='40' width='500' height='320' fill='none' stroke='gray'/>\n"
          "<text x='60' y='26' font-size='15'>%s</text>\n",
          title);
  for (int tick = 0; tick <= 4; tick++)
    fprintf(file, "<text x='%d' y='380' text-anchor='middle'>%.3g</text><text x='54' y='%d' text-anchor='end'>%.3g</text>\n",
            60 + 125 * tick, left + (right - left) * tick / 4, 364 - 80 * tick, low + (high - low) * tick / 4);
  for (int k = 0; k < count; k++) {
    const Series *s = &all[k];
    fprintf(file, "<text x='572' y='%d' fill='%s'>%s</text>\n", 56 + 20 * k, COLOURS[k % 4], s->label);
    fprintf(file, s->as_points ? "<g fill='%s'>" : "<polyline fill='none' stroke-width='2' stroke='%s' points='", COLOURS[k % 4]);
    for (int i = 0; i < s->count; i++)
      fprintf(file, s->as_points ? "<circle r='3' cx='%.1f' cy='%.1f'/>" : "%.1f,%.1f ",
              60 + 500 * (s->x[i] - left) / (right - left), 360 - 320 * (s->y[i] - low) / (high - low));
    fputs(s->as_points ? "</g>\n" : "'/>\n", file);
  }
  fputs("</svg>\n", file);
  fclose(file);
  printf("wrote %s\n", path);
}
