; A maximum is recognised however it is spelled, so that a tie is shared.
define double @f(double %a, double %b) {
entry:
  %greater = fcmp ogt double %a, %b
  %larger = select i1 %greater, double %a, double %b
  ret double %larger
}
