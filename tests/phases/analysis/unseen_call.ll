; Code without a body may not be given active data.
declare double @elsewhere(double)

define double @f(double %x) {
entry:
  %y = call double @elsewhere(double %x)
  ret double %y
}
