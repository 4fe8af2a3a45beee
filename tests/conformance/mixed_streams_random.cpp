// Parses constants from text, draws noise, and formats a log, all between active operations.
#include <iomanip>
#include <random>
#include <sstream>
#include <string>
#include <unordered_map>
#include "case.h"

struct Sample { std::string label; double value; };

static double f(const double *x) {
  std::istringstream input("gain 1.5 offset 0.25 gain 2");
  std::unordered_map<std::string, Sample> samples;
  std::mt19937 generator(7);
  std::normal_distribution<double> noise(x[0], x[1]);
  std::stringstream log;
  std::string word;
  for (double number; input >> word >> number;) {
    Sample &sample = samples[word];
    sample.label += word + std::to_string(number);
    sample.value += number * noise(generator) * x[2];
    log << std::setw(8) << std::setprecision(1) << std::scientific << sample.value << '\n';
  }
  Sample gain = samples["gain"];
  return gain.value * samples.at("offset").value * std::stod("0.5") + gain.label.size() * x[0] + log.str().empty();
}
CASE(f, 0.5, 1.2, 0.7)
