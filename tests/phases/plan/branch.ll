; The reverse sweep finds its way back by the branch's own condition.
define double @f(double %x, i1 %flag) {
entry:
  br i1 %flag, label %left, label %right
left:
  %sine = call double @sin(double %x)
  br label %done
right:
  %power = call double @exp(double %x)
  br label %done
done:
  %y = phi double [ %sine, %left ], [ %power, %right ]
  ret double %y
}

declare double @sin(double)
declare double @exp(double)
