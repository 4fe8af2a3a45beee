// A blast in an ideal gas by Lagrangian hydrodynamics on quadrilaterals, as a function of the initial energies.
// A Domain class owns every field as a vector behind accessors, elements reach their nodes through an index array,
// each step allocates its work arrays into members and frees them, and the time step is a minimum over the elements.
#include <algorithm>
#include <vector>

#include "../workload.h"

static int side = 48, steps;
static const double adiabatic_index = 1.4, courant = 0.25;

class Domain {
 public:
  Domain(int edge, const double *initial_energy);
  int elements() const { return elements_; }
  int nodes() const { return nodes_; }
  const int *corners(int e) const { return &corners_[4 * e]; }
  double &x(int n) { return x_[n]; }
  double &y(int n) { return y_[n]; }
  double &u(int n) { return u_[n]; }
  double &v(int n) { return v_[n]; }
  double &force_x(int n) { return force_x_[n]; }
  double &force_y(int n) { return force_y_[n]; }
  double &node_mass(int n) { return node_mass_[n]; }
  double &mass(int e) { return mass_[e]; }
  double &area(int e) { return area_[e]; }
  double &energy(int e) { return energy_[e]; }
  double &pressure(int e) { return pressure_[e]; }
  double &viscosity(int e) { return viscosity_[e]; }
  double &sound_speed(int e) { return sound_speed_[e]; }
  double &new_area(int e) { return new_area_[e]; }
  double &expansion(int e) { return expansion_[e]; }
  const std::vector<int> &side_walls() const { return side_walls_; }
  const std::vector<int> &level_walls() const { return level_walls_; }

  void allocate_work() { new_area_ = new double[elements_], expansion_ = new double[elements_]; }
  void free_work() {
    delete[] new_area_, delete[] expansion_;
    new_area_ = expansion_ = nullptr;
  }

 private:
  int elements_, nodes_;
  std::vector<int> corners_, side_walls_, level_walls_;
  std::vector<double> x_, y_, u_, v_, force_x_, force_y_, node_mass_;
  std::vector<double> mass_, area_, energy_, pressure_, viscosity_, sound_speed_;
  double *new_area_ = nullptr, *expansion_ = nullptr;
};

struct Quad {
  double x[4], y[4];
  double area() const { return 0.5 * ((x[2] - x[0]) * (y[3] - y[1]) - (x[3] - x[1]) * (y[2] - y[0])); }
  // The derivatives of the area by the position of corner c.
  double normal_x(int c) const { return 0.5 * (y[(c + 1) % 4] - y[(c + 3) % 4]); }
  double normal_y(int c) const { return 0.5 * (x[(c + 3) % 4] - x[(c + 1) % 4]); }
};

static Quad shape(Domain &d, int e) {
  Quad q;
  for (int c = 0; c < 4; c++) q.x[c] = d.x(d.corners(e)[c]), q.y[c] = d.y(d.corners(e)[c]);
  return q;
}

static void equation_of_state(Domain &d) {
  for (int e = 0; e < d.elements(); e++) {
    double density = d.mass(e) / d.area(e);
    d.pressure(e) = (adiabatic_index - 1) * density * d.energy(e);
    d.sound_speed(e) = sqrt(adiabatic_index * d.pressure(e) / density);
  }
}

Domain::Domain(int edge, const double *initial_energy) : elements_(edge * edge), nodes_((edge + 1) * (edge + 1)) {
  for (auto *field : {&x_, &y_, &u_, &v_, &force_x_, &force_y_, &node_mass_}) field->resize(nodes_);
  for (auto *field : {&mass_, &area_, &energy_, &pressure_, &viscosity_, &sound_speed_}) field->resize(elements_);
  for (int row = 0, n = 0; row <= edge; row++)
    for (int column = 0; column <= edge; column++, n++) {
      x(n) = double(column) / edge, y(n) = double(row) / edge;
      if (column == 0 || column == edge) side_walls_.push_back(n);
      if (row == 0 || row == edge) level_walls_.push_back(n);
      if (row < edge && column < edge)
        for (int corner : {n, n + 1, n + edge + 2, n + edge + 1}) corners_.push_back(corner);
    }
  for (int e = 0; e < elements_; e++) {
    Quad q = shape(*this, e);
    mass(e) = area(e) = q.area();
    energy(e) = initial_energy[e] * (1 + 3 * exp(-20 * (q.x[0] * q.x[0] + q.y[0] * q.y[0])));
    for (int c = 0; c < 4; c++) node_mass(corners(e)[c]) += 0.25 * mass(e);
  }
  equation_of_state(*this);
}

static double stable_step(Domain &d) {
  double shortest = 1e30;
  for (int e = 0; e < d.elements(); e++) shortest = std::min(shortest, sqrt(d.area(e)) / d.sound_speed(e));
  return courant * shortest;
}

// Pressure on the corners, and a drag on the zigzag motion that leaves an element's area unchanged.
static void sum_forces(Domain &d) {
  const double zigzag[4] = {1, -1, 1, -1};
  for (int n = 0; n < d.nodes(); n++) d.force_x(n) = d.force_y(n) = 0;
  for (int e = 0; e < d.elements(); e++) {
    const int *node = d.corners(e);
    Quad q = shape(d, e);
    double stress = d.pressure(e) + d.viscosity(e), mode_u = 0, mode_v = 0;
    double drag = 0.03 * d.mass(e) * d.sound_speed(e) / sqrt(d.area(e));
    for (int c = 0; c < 4; c++) mode_u += zigzag[c] * d.u(node[c]), mode_v += zigzag[c] * d.v(node[c]);
    for (int c = 0; c < 4; c++) {
      d.force_x(node[c]) += stress * q.normal_x(c) - drag * zigzag[c] * mode_u;
      d.force_y(node[c]) += stress * q.normal_y(c) - drag * zigzag[c] * mode_v;
    }
  }
}

static void move_nodes(Domain &d, double dt) {
  for (int n : d.side_walls()) d.force_x(n) = 0;
  for (int n : d.level_walls()) d.force_y(n) = 0;
  for (int n = 0; n < d.nodes(); n++) {
    d.u(n) += dt * d.force_x(n) / d.node_mass(n), d.v(n) += dt * d.force_y(n) / d.node_mass(n);
    d.x(n) += dt * d.u(n), d.y(n) += dt * d.v(n);
  }
}

static void measure_elements(Domain &d) {
  for (int e = 0; e < d.elements(); e++) {
    const int *node = d.corners(e);
    Quad q = shape(d, e);
    double rate = 0;
    for (int c = 0; c < 4; c++) rate += q.normal_x(c) * d.u(node[c]) + q.normal_y(c) * d.v(node[c]);
    d.new_area(e) = q.area();
    d.expansion(e) = rate / d.new_area(e);
  }
}

static void update_elements(Domain &d) {
  d.allocate_work();
  measure_elements(d);
  for (int e = 0; e < d.elements(); e++) {
    double jump = d.expansion(e) * sqrt(d.new_area(e)), density = d.mass(e) / d.new_area(e);
    d.viscosity(e) = -0.2 * density * d.sound_speed(e) * jump;
    if (jump < 0) d.viscosity(e) += 1.5 * density * jump * jump;
    d.energy(e) -= (d.pressure(e) + d.viscosity(e)) * (d.new_area(e) - d.area(e)) / d.mass(e);
    d.area(e) = d.new_area(e);
  }
  d.free_work();
  equation_of_state(d);
}

static void kinetic_energy(int edge, int count, const double *initial_energy, double *loss) {
  Domain *d = new Domain(edge, initial_energy);
  for (int s = 0; s < count; s++) {
    double dt = stable_step(*d);
    sum_forces(*d);
    move_nodes(*d, dt);
    update_elements(*d);
  }
  double total = 0;
  for (int n = 0; n < d->nodes(); n++) total += 0.5 * d->node_mass(n) * (d->u(n) * d->u(n) + d->v(n) * d->v(n));
  *loss = total;
  delete d;
}

static void loss(const double *x, double *y) { kinetic_energy(side, steps, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)kinetic_energy, side, steps, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  steps = 300 * scale(argc, argv);
  size_t n = (size_t)side * side;
  return run({"hydro", n, random_array(n, 0.95, 1.05), loss, gradient});
}
