; Only the double of each {double, i64} carries a derivative.
define double @f(ptr %pairs, i64 %i) {
entry:
  %pair = getelementptr inbounds { double, i64 }, ptr %pairs, i64 %i
  %value = load double, ptr %pair
  %count_at = getelementptr inbounds i8, ptr %pair, i64 8
  %count = load i64, ptr %count_at
  %weight = sitofp i64 %count to double
  %y = fmul double %value, %weight
  ret double %y
}
