// A bytecode interpreter that threads its dispatch through a table of labels.
#include "case.h"

enum { PUSH, ADD, MULTIPLY, SINE, REPEAT, END };

static double f(const double *x) {
  static void *const handlers[] = {&&push, &&add, &&multiply, &&sine, &&repeat, &&end};
  static volatile unsigned char code[] = {PUSH, 0, PUSH, 1, MULTIPLY, SINE, PUSH, 2, ADD, REPEAT, 2, END};
  double stack[4], *top = stack;
  int next = 0, rounds = 3;
#define DISPATCH goto *handlers[code[next++]]
  DISPATCH;
push:
  *++top = x[code[next++]];
  DISPATCH;
add:
  top[-1] += top[0], top--;
  DISPATCH;
multiply:
  top[-1] *= top[0], top--;
  DISPATCH;
sine:
  *top = sin(*top);
  DISPATCH;
repeat:
  next = --rounds ? code[next] : next + 1;
  DISPATCH;
end:
  return *top;
}

CASE(f, 0.7, 1.3, 0.2)
