; request: out const
; %scale does not vary, and %unused reaches the result only through a comparison.
define double @f(double %x, double %c) {
entry:
  %scale = call double @llvm.exp.f64(double %c)
  %unused = call double @llvm.cos.f64(double %x)
  %sign = fcmp olt double %unused, 0.0
  %factor = select i1 %sign, double %scale, double 2.0
  %y = fmul double %x, %factor
  ret double %y
}
