; An address of active memory gets a twin in the shadow.
define void @f(ptr %x, i64 %i) {
entry:
  %at = getelementptr inbounds double, ptr %x, i64 %i
  %old = load double, ptr %at
  %new = fmul double %old, %old
  store double %new, ptr %x
  ret void
}
