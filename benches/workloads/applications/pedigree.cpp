// The log-likelihood of broods whose parentage is unknown: a sum over every way to give each chick a mother, when
// each mother lays a limited number of eggs. A deep recursion edits small integer vectors and restores them on the way
// back, with one multiplication and one addition for each call.
#include <vector>

#include "../workload.h"

struct Brood {
  std::vector<int> genotypes;  // by chick
  std::vector<int> eggs;       // by mother
};

struct Colony {
  int mothers, genotypes;
  std::vector<Brood> broods;
};

class Parentage {
 public:
  Parentage(const Brood &brood, const std::vector<double> &inheritance, int mothers)
      : brood_(brood), inheritance_(inheritance), mothers_(mothers), eggs_left_(brood.eggs) {
    for (int m = 0; m < mothers; m++)
      if (eggs_left_[m] > 0) candidates_.push_back(m);
  }

  // The sum over the assignments of this chick and the later ones.
  double likelihood(size_t chick) {
    if (chick == brood_.genotypes.size()) return 1;
    double sum = 0;
    for (size_t place = 0; place < candidates_.size(); place++) {
      int mother = candidates_[place];
      claim_egg(mother, place);
      sum += chance(chick, mother) * likelihood(chick + 1);
      return_egg(mother, place);
    }
    return sum;
  }

 private:
  double chance(size_t chick, int mother) const { return inheritance_[brood_.genotypes[chick] * mothers_ + mother]; }

  // A mother with no eggs left gives her place among the candidates to the last one.
  void claim_egg(int mother, size_t place) {
    if (--eggs_left_[mother] > 0) return;
    candidates_[place] = candidates_.back();
    candidates_.pop_back();
  }

  void return_egg(int mother, size_t place) {
    if (eggs_left_[mother]++ > 0) return;
    candidates_.push_back(mother);
    std::swap(candidates_[place], candidates_.back());
  }

  const Brood &brood_;
  const std::vector<double> &inheritance_;
  int mothers_;
  std::vector<int> eggs_left_, candidates_;
};

// For each mother, the chance of each genotype among her chicks.
static std::vector<double> inheritance_table(const Colony &colony, const double *score) {
  std::vector<double> table(colony.genotypes * colony.mothers);
  for (int m = 0; m < colony.mothers; m++) {
    double sum = 0;
    for (int g = 0; g < colony.genotypes; g++) sum += table[g * colony.mothers + m] = exp(*score++);
    for (int g = 0; g < colony.genotypes; g++) table[g * colony.mothers + m] /= sum;
  }
  return table;
}

static void log_likelihood(const Colony *colony, const double *score, double *loss) {
  std::vector<double> inheritance = inheritance_table(*colony, score);
  double total = 0;
  for (const Brood &brood : colony->broods) total += log(Parentage(brood, inheritance, colony->mothers).likelihood(0));
  *loss = total;
}

static Colony colony;

static void loss(const double *x, double *y) { log_likelihood(&colony, x, y); }

static void gradient(const double *x, double *dx, double *y, double *dy) {
  __enzyme_autodiff((void *)log_likelihood, enzyme_const, &colony, enzyme_dup, x, dx, enzyme_dup, y, dy);
}

int main(int argc, char **argv) {
  colony = {7, 12, std::vector<Brood>(8 * scale(argc, argv))};
  for (Brood &brood : colony.broods) {
    for (int m = 0; m < colony.mothers; m++) brood.eggs.push_back(m % 4 == 1 ? 2 : 1);
    for (int chick = 0; chick < 9; chick++) brood.genotypes.push_back((int)uniform(0, colony.genotypes));
  }
  size_t n = (size_t)colony.mothers * colony.genotypes;
  return run({"pedigree", n, random_array(n, -1, 1), loss, gradient});
}
