; Each tangent is a sum of terms, and a term is a tangent times its factors.
define double @f(double %a, double %b) {
entry:
  %product = fmul double %a, %b
  %sine = call double @llvm.sin.f64(double %product)
  %y = fdiv double %sine, %b
  ret double %y
}
