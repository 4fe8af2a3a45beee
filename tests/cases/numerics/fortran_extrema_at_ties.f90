! max, maxval and minval share their derivative at a tie, but not with an element that a mask leaves out.
module extrema
  implicit none
contains
  subroutine f(n, x, y)
    integer, intent(in) :: n
    real(8), intent(in) :: x(n)
    real(8), intent(out) :: y
    y = max(x(1), x(2)) + 10 * maxval(x) + 100 * minval(x, mask=[.false., .true., .false., .true.])
  end subroutine
end module

program main
  use extrema
  implicit none
  real(8) :: x(4) = [3, 3, 1, 1], dx(4) = 0, y, dy = 1
  integer :: n = 4
  integer, bind(c, name="enzyme_const") :: enzyme_const
  external :: f__enzyme_autodiff
end program
