; Nothing overwrites x, so the loop needs no tape.
define double @f(ptr %x, i64 %n) {
entry:
  br label %loop
loop:
  %i = phi i64 [ 0, %entry ], [ %next, %loop ]
  %sum = phi double [ 0.0, %entry ], [ %more_sum, %loop ]
  %at = getelementptr inbounds double, ptr %x, i64 %i
  %value = load double, ptr %at
  %square = fmul double %value, %value
  %more_sum = fadd double %sum, %square
  %next = add nuw i64 %i, 1
  %more = icmp ult i64 %next, %n
  br i1 %more, label %loop, label %done
done:
  ret double %more_sum
}
