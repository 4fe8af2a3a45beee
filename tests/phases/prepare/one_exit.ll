; A body has one return, and a loop has a preheader and one latch.
define double @f(double %x, i64 %n) {
entry:
  %none = icmp eq i64 %n, 0
  br i1 %none, label %early, label %loop
early:
  ret double 1.0
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %y = phi double [ %x, %entry ], [ %sine, %loop ]
  %sine = call double @llvm.sin.f64(double %y)
  %next = add i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret double %sine
}
