; request: forward
define double @f(double %a, double %b) {
entry:
  %y = fmul double %a, %b
  ret double %y
}
