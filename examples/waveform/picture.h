// Draws velocity models side by side, as SVG.
#include <stdbool.h>
#include <stdio.h>

enum { PANEL = 336, MARGIN = 24, TOP = 40, KEY_STEPS = 41 };

// The colours run this far either side of the background speed.
static const double COLOUR_RANGE = 0.10;

// From red through white to blue.
static void fill(FILE *svg, double x, double y, double width, double height, double contrast) {
  double strength = fmin(fabs(contrast) / COLOUR_RANGE, 1);
  const int *full = contrast < 0 ? (const int[]){178, 24, 43} : (const int[]){33, 102, 172};
  fprintf(svg, "<rect x='%g' y='%g' width='%g' height='%g' fill='#", x, y, width, height);
  for (int i = 0; i < 3; i++) fprintf(svg, "%02x", (int)lround(247 + strength * (full[i] - 247)));
  fputs("'/>\n", svg);
}

static void label(FILE *svg, double x, double y, const char *text) {
  fprintf(svg, "<text x='%g' y='%g' text-anchor='middle'>%s</text>\n", x, y, text);
}

static void mark(FILE *svg, Survey survey, double left, double turns, double radius, const char *colour) {
  int cell = cell_on_rim(survey, turns);
  double size = (double)PANEL / survey.side;
  fprintf(svg, "<circle cx='%g' cy='%g' r='%g' fill='%s'/>\n", left + (cell % survey.side + 0.5) * size,
          TOP + (cell / survey.side + 0.5) * size, radius, colour);
}

static void draw_model(FILE *svg, Survey survey, double left, const char *title, const double *model) {
  double size = (double)PANEL / survey.side;
  label(svg, left + PANEL / 2, TOP - 12, title);
  for (int cell = 0; cell < survey.side * survey.side; cell++)
    fill(svg, left + cell % survey.side * size, TOP + cell / survey.side * size, size, size, model[cell] / BACKGROUND_SPEED - 1);
  for (int r = 0; r < RECEIVERS; r++) mark(svg, survey, left, (r + 0.1) / RECEIVERS, 2, "#555");
  for (int shot = 0; shot < survey.shots; shot++) mark(svg, survey, left, (shot + 0.4) / survey.shots, 5, "#e08214");
}

static bool draw(const char *path, Survey survey, const double *hidden, const double *found) {
  FILE *svg = fopen(path, "w");
  if (!svg) return false;
  int width = 2 * PANEL + 3 * MARGIN, key = TOP + PANEL + 16, key_left = (width - 8 * KEY_STEPS) / 2;
  fprintf(svg, "<svg xmlns='http://www.w3.org/2000/svg' width='%d' height='%d' font-family='sans-serif' font-size='14' "
               "shape-rendering='crispEdges'>\n<rect width='100%%' height='100%%' fill='white'/>\n", width, key + 68);
  draw_model(svg, survey, MARGIN, "Hidden", hidden);
  draw_model(svg, survey, 2 * MARGIN + PANEL, "Recovered", found);
  for (int i = 0; i < KEY_STEPS; i++) fill(svg, key_left + 8 * i, key, 8, 12, COLOUR_RANGE * (2.0 * i / (KEY_STEPS - 1) - 1));
  label(svg, key_left, key + 28, "10% slower");
  label(svg, width - key_left, key + 28, "10% faster");
  label(svg, width / 2, key + 54, "Wave speed against the background. Orange dots are shots, and grey dots are receivers.");
  fputs("</svg>\n", svg);
  bool is_written = !ferror(svg);
  return fclose(svg) == 0 && is_written;
}
