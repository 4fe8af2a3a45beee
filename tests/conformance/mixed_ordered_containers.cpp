// Moves active numbers through lists, sets, multimaps and a priority queue.
#include <forward_list>
#include <list>
#include <map>
#include <queue>
#include <set>
#include "case.h"

static double f(const double *x) {
  std::list<double> list(x, x + 4), more{x[0] * x[1], 2.5};
  list.splice(++list.begin(), more);
  list.sort();
  list.reverse();
  std::forward_list<double> chain(list.begin(), list.end());
  chain.remove_if([](double v) { return v > 2; });
  std::set<double> set(chain.begin(), chain.end());
  set.erase(set.begin());
  std::multimap<int, std::pair<double, int>> groups;
  for (double v : set) groups.emplace(int(3 * v), std::pair{v, int(groups.size())});
  auto copy = groups;
  std::priority_queue<std::pair<double, int>> queue;
  for (auto &entry : copy) queue.push(entry.second);
  double sum = 0;
  for (; !queue.empty(); queue.pop()) sum = 0.7 * sum + queue.top().first * queue.top().first * (1 + queue.top().second);
  return sum;
}
CASE(f, 0.5, 1.2, 0.7, 0.1)
