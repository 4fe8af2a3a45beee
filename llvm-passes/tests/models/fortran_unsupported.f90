! Draws a real of a kind that has no model.
program unsupported
  implicit none
  real(10) :: drawn
  call random_number(drawn)
  print *, drawn
end program
