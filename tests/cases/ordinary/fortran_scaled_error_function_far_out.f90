! The slope of erfc_scaled, on both sides of where its formula changes, and where exp(x**2) would overflow.
include "adjoin.f90"

module model
  implicit none
contains
  real(8) function tails(x)
    real(8), intent(in) :: x(:)
    tails = sum(x**2 * erfc_scaled(x))
  end function
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [-0.5d0, 3.9d0, 4.1d0, 40d0], g(4) = 0
  call adjoin_gradient(tails, x, g)
  call verdict(tails, x, g)
contains
  include "check.inc"
end program
