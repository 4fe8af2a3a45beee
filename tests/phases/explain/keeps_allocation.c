#include <math.h>
#include <stdlib.h>
struct node { double value; struct node *next; };
double f(double x, int n) {
  struct node *list = 0;
  double sum = 0;
  for (int i = 0; i < n; i++) {
    struct node *node = malloc(sizeof *node);
    *node = (struct node){sin(x * i), list};
    list = node;
    sum += pow(node->value, tanh(x));
  }
  for (; list; list = list->next) sum += list->value;
  return sum;
}
