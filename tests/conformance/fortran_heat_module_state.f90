! Steps a heat equation whose state is in module variables, under a driver that takes a procedure.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0]
  integer, parameter :: cells = 6
  real(8) :: conductivity
  real(8), allocatable :: field(:, :)
contains
  subroutine diffuse(u, slope)
    real(8), intent(in) :: u(0:, 0:)
    real(8), intent(out) :: slope(:, :)
    integer :: i, j
    do concurrent (i = 1:cells, j = 1:cells)
      slope(i, j) = conductivity * (u(i - 1, j) + u(i + 1, j) + u(i, j - 1) + u(i, j + 1) - 4 * u(i, j)) - u(i, j)**3
    end do
  end subroutine

  subroutine euler(right_side, steps, h)
    procedure(diffuse) :: right_side
    integer, value :: steps
    real(8), intent(in), optional :: h
    real(8) :: slope(cells, cells), step
    step = 0.01d0
    if (present(h)) step = h
    do while (steps > 0)
      call right_side(field, slope)
      field(1:cells, 1:cells) = field(1:cells, 1:cells) + step * slope
      steps = steps - 1
    end do
  end subroutine

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    allocate(field(0:cells + 1, 0:cells + 1), source=0.1d0)
    conductivity = 1 + x(1)**2
    field(0, :) = x(2)
    field(:, 0) = x(3)
    call euler(diffuse, 10, 0.05d0 * x(4))
    call euler(diffuse, 5)
    f = sum(field**2)
    deallocate(field)
  end function
end module

include "case.inc"
