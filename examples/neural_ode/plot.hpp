// Charts as SVG.
#pragma once

#include <array>
#include <ostream>
#include <string>
#include <vector>

class Chart {
public:
  using Point = std::array<double, 2>;
  struct Axis {
    const char *name;
    int low, high, tick;
  };

  static constexpr int WIDTH = 480, HEIGHT = 420;

  // Draws the axes of the chart in the given column of the page.
  Chart(std::ostream &svg, int column, const char *title, Axis x, Axis y)
      : svg(svg), left(column * WIDTH + 60), x(x), y(y) {
    text(left, TOP - 16, "start", title);
    text(left + AREA_WIDTH / 2, BOTTOM + 42, "middle", x.name);
    text(left - 38, (TOP + BOTTOM) / 2, "middle", y.name, -90);
    for (int at = x.low; at <= x.high; at += x.tick) {
      svg << "<path stroke='#e4e4e4' d='M" << across(at) << ' ' << TOP << 'V' << BOTTOM << "'/>\n";
      text(across(at), BOTTOM + 20, "middle", std::to_string(at));
    }
    for (int at = y.low; at <= y.high; at += y.tick) {
      svg << "<path stroke='#e4e4e4' d='M" << left << ' ' << down(at) << 'h' << AREA_WIDTH << "'/>\n";
      text(left - 8, down(at) + 4, "end", std::to_string(at));
    }
  }

  static void open(std::ostream &svg, int columns) {
    svg << "<svg xmlns='http://www.w3.org/2000/svg' viewBox='0 0 " << columns * WIDTH << ' ' << HEIGHT
        << "' font-family='sans-serif' font-size='13'>\n<rect width='100%' height='100%' fill='white'/>\n";
  }

  static void close(std::ostream &svg) { svg << "</svg>\n"; }

  void line(const std::vector<Point> &points, const char *colour) {
    svg << "<polyline fill='none' stroke-width='1.5' stroke='" << colour << "' points='";
    for (auto [a, b] : points) svg << across(a) << ',' << down(b) << ' ';
    svg << "'/>\n";
  }

  void dots(const std::vector<Point> &points, const char *colour) {
    for (auto [a, b] : points)
      svg << "<circle r='2.5' fill='" << colour << "' cx='" << across(a) << "' cy='" << down(b) << "'/>\n";
  }

  // A row of the legend, at the top right.
  void label(int row, const char *name, const char *colour) {
    text(left + AREA_WIDTH - 6, TOP + 16 * (row + 1), "end", name, 0, colour);
  }

private:
  static constexpr int TOP = 40, BOTTOM = HEIGHT - 56, AREA_WIDTH = WIDTH - 84;

  std::ostream &svg;
  int left;
  Axis x, y;

  double across(double at) const { return left + AREA_WIDTH * (at - x.low) / (x.high - x.low); }
  double down(double at) const { return BOTTOM - (BOTTOM - TOP) * (at - y.low) / (y.high - y.low); }

  void text(double a, double b, const char *anchor, const std::string &words, int angle = 0,
            const char *colour = "black") {
    svg << "<text transform='translate(" << a << ' ' << b << ") rotate(" << angle << ")' text-anchor='" << anchor
        << "' fill='" << colour << "'>" << words << "</text>\n";
  }
};
