// Neo-Hookean energy of a mesh of hexahedra: an element loop over a small matrix class and local arrays.
#include <vector>

#include "../workload.h"

struct Matrix {
  double m[3][3] = {};
  Matrix operator*(const Matrix &other) const {
    Matrix product;
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++)
        for (int k = 0; k < 3; k++) product.m[i][j] += m[i][k] * other.m[k][j];
    return product;
  }
  Matrix transposed() const {
    Matrix turned;
    for (int i = 0; i < 9; i++) turned.m[i / 3][i % 3] = m[i % 3][i / 3];
    return turned;
  }
  double trace() const { return m[0][0] + m[1][1] + m[2][2]; }
  double determinant() const {
    double sum = 0;
    for (int i = 0; i < 3; i++) sum += m[0][i] * (m[1][(i + 1) % 3] * m[2][(i + 2) % 3] - m[1][(i + 2) % 3] * m[2][(i + 1) % 3]);
    return sum;
  }
};

struct Mesh {
  std::vector<int> corners;
  int corner_count = 8, point_count = 8;
  double slope[8][8][3];
};

static Mesh mesh;

static void energy(const Mesh *of, const double *displacement, double *loss) {
  double total = 0;
  for (size_t first = 0; first < of->corners.size(); first += of->corner_count) {
    double local[27][3];
    for (int a = 0; a < of->corner_count; a++)
      for (int i = 0; i < 3; i++) local[a][i] = displacement[3 * of->corners[first + a] + i];
    for (int point = 0; point < of->point_count; point++) {
      Matrix deformation;
      for (int i = 0; i < 3; i++) deformation.m[i][i] = 1;
      for (int a = 0; a < of->corner_count; a++)
        for (int i = 0; i < 9; i++) deformation.m[i / 3][i % 3] += local[a][i / 3] * of->slope[point][a][i % 3];
      double swelling = log(deformation.determinant());
      total += 0.5 * ((deformation.transposed() * deformation).trace() - 3) - swelling + 2 * swelling * swelling;
    }
  }
  *loss = total;
}

static void loss(const double *x, double *y) { energy(&mesh, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)energy, enzyme_const, &mesh, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  const int nodes = 20000;
  for (int i = 0; i < 8 * 100000 * scale(argc, argv); i++) mesh.corners.push_back((int)uniform(0, nodes));
  for (auto &at_point : mesh.slope)
    for (auto &of_corner : at_point)
      for (double &slope : of_corner) slope = uniform(-0.5, 0.5);
  return run({"elements", 3 * nodes, random_array(3 * nodes, -0.1, 0.1), loss, gradient});
}
