! A subroutine in another file reads a module variable that holds active data.
! run: flang-22 -cpp -DLIBRARY $O -J$T -c $F -o $T/l.o && flang-22 -cpp $AD $INC $O -J$T $F $T/l.o -o $T/a && $T/a
! or: refused
#ifdef LIBRARY
module fluid
  real(8) :: viscosity
contains
  subroutine drag(answer)
    real(8), intent(out) :: answer
    answer = 24 * viscosity
  end subroutine
end module
#else
include "adjoin.f90"

module model
  use fluid
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    viscosity = x(1)
    call drag(f)
    f = f * x(2)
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
#endif
