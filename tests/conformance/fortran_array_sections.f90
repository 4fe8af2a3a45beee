! Passes strided, reversed and overlapping sections through descriptors, and through copies for explicit shapes.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0, 0.4d0, -1.1d0]
contains
  subroutine couple(a, b)
    real(8), intent(inout) :: a(:)
    real(8), intent(in) :: b(0:)
    integer :: i
    do i = 1, size(a)
      a(i) = a(i) * cos(b(i - 1)) + 0.1d0 * b(ubound(b, 1))
    end do
  end subroutine

  subroutine running_product(n, a)
    integer, intent(in) :: n
    real(8), intent(inout) :: a(n)
    integer :: i
    do i = 2, n
      a(i) = a(i) * a(i - 1)
    end do
  end subroutine

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    real(8) :: work(size(x))
    integer :: n
    n = size(x)
    work = x
    call couple(work(1::2), x(n:1:-2))
    work(2:) = work(:n - 1) * x(2:) + 0.5d0
    call running_product(n / 2, work(2::2))
    f = sum(work * x(n:1:-1))
  end function
end module

include "case.inc"
