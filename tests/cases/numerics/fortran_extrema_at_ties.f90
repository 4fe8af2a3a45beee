! max, maxval and minval share their derivative at a tie, but not with an element that a mask leaves out.
include "adjoin.f90"

module extrema
contains
  real(8) function f(x)
    real(8), intent(in) :: x(:)
    f = max(x(1), x(2)) + 10 * maxval(x) + 100 * minval(x, mask=[.false., .true., .false., .true.])
  end function
end module

program main
  use adjoin
  use extrema
  real(8) :: g(4) = 0
  call adjoin_gradient(f, real([3, 3, 1, 1], 8), g)
  if (any(2 * g /= [11, 11, 0, 200])) error stop "wrong"
end program
