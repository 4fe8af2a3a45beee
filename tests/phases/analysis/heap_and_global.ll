; A float goes through the heap, by a pointer that is kept in a global.
@kept = internal global ptr null
declare noalias ptr @malloc(i64)

define double @f(double %x, i64 %i, i64 %j) {
entry:
  %heap = call ptr @malloc(i64 80)
  store volatile ptr %heap, ptr @kept
  %at = getelementptr inbounds double, ptr %heap, i64 %i
  store double %x, ptr %at
  %again = load volatile ptr, ptr @kept
  %from = getelementptr inbounds double, ptr %again, i64 %j
  %y = load double, ptr %from
  ret double %y
}
