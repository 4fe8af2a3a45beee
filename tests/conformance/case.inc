! Harness for one Fortran conformance program, which ends by including this file. Before that it defines:
!
!   module model
!     real(8), parameter :: point(*) = [0.3d0, 1.2d0]
!   contains
!     real(8) function f(x)
!       real(8), intent(in) :: x(:)
!
! The program prints `right` if the gradient at that point agrees with central differences, adds to what the
! shadow already held, leaves x untouched, and comes out the same on a second call. With FORWARD defined, it
! checks forward mode too.
include "adjoin.f90"

program check
  use adjoin
  use model, only: f, point
  implicit none
  real(8), parameter :: step = 1d-4, tolerance = 1d-6
  real(8) :: x(size(point)), dx(size(point)), expected(size(point)), limit
  integer :: calls

#ifdef FORWARD
  interface
    real(8) function f__adjoin_fwddiff_case(g, x, dx)
      import :: f
      procedure(f) :: g
      real(8), intent(in) :: x(:), dx(:)
    end function
  end interface
#endif

  expected = differences(step)
  limit = tolerance * maxval(abs(expected))
  if (.not. limit > 1d-3 * tolerance) error stop "bad case: its gradient is tiny or not finite"
  if (.not. all(abs(differences(2 * step) - expected) <= limit)) error stop "bad case: two step sizes disagree"

  x = point
  dx = 1
  do calls = 1, 2
    call adjoin_gradient(f, x, dx)
    if (any(x /= point)) error stop "wrong: the input was changed"
    if (all(abs((dx - 1) / calls - expected) <= limit)) cycle
    print *, "wrong: call", calls, "gives", (dx - 1) / calls, "and not", expected
    error stop
  end do
#ifdef FORWARD
  do calls = 1, size(point)
    dx = 0
    dx(calls) = 1
    if (.not. abs(f__adjoin_fwddiff_case(f, x, dx) - expected(calls)) <= limit) error stop "wrong: forward mode"
  end do
#endif
  print "(a)", "right"

contains

  function differences(h) result(slopes)
    real(8), intent(in) :: h
    real(8), parameter :: offset(4) = [-2, -1, 1, 2], weight(4) = [1, -8, 8, -1]
    real(8) :: slopes(size(point)), moved(size(point))
    integer :: i, k

    slopes = 0
    do i = 1, size(point)
      moved = point
      do k = 1, size(offset)
        moved(i) = point(i) + offset(k) * h
        slopes(i) = slopes(i) + weight(k) * f(moved) / (12 * h)
      end do
    end do
  end function
end program
