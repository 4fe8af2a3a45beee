; A recursive function stays a call.
define double @f(double %x, i32 %n) {
entry:
  %last = icmp eq i32 %n, 0
  br i1 %last, label %done, label %deeper
deeper:
  %less = sub i32 %n, 1
  %inner = call double @f(double %x, i32 %less)
  %sine = call double @llvm.sin.f64(double %inner)
  br label %done
done:
  %y = phi double [ %x, %entry ], [ %sine, %deeper ]
  ret double %y
}
