! A number is written to a character variable and read back.
! or: refused
include "adjoin.f90"

module model
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    character(40) :: text
    real(8) :: again
    write (text, *) x(1)**2
    read (text, *) again
    f = x(2) * again
  end function
end module

program main
  use adjoin
  use model
  real(8) :: x(2) = [0.7d0, 1.3d0], g(2) = 0
  call adjoin_gradient(f, x, g)
  call verdict(f, x, g)
contains
  include "check.inc"
end program
