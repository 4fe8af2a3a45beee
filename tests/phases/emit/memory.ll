; The adjoint of what is overwritten is taken, and then cleared.
define void @f(ptr %x, i64 %i) {
entry:
  %at = getelementptr inbounds double, ptr %x, i64 %i
  %old = load double, ptr %at
  %new = fmul double %old, %old
  store double %new, ptr %x
  ret void
}
