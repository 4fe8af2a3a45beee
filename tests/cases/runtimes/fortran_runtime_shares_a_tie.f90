! Unoptimised code leaves MAXVAL and MINVAL to flang's runtime, where equal elements share the derivative.
! levels: -O0
include "adjoin.f90"

module model
contains
  real(8) function span(x)
    real(8), intent(in) :: x(:)
    span = maxval(x) - minval(x)
  end function
end module

program main
  use adjoin
  use model
  real(8) :: g(7) = 0
  call adjoin_gradient(span, real([2, 0, 2, 1, 2, 0, 2], 8), g)
  if (any(4 * g /= [1, -2, 1, 0, 1, -2, 1])) error stop "wrong"
end program
