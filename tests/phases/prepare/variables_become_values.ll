; Variables go to registers, and a small callee is inlined.
define internal double @square(double %v) {
  %square = fmul double %v, %v
  ret double %square
}

define double @f(double %x) {
entry:
  %variable = alloca double
  store double %x, ptr %variable
  %loaded = load double, ptr %variable
  %y = call double @square(double %loaded)
  ret double %y
}
