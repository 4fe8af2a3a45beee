! Arrays that a derivative allocates and later code uses, draws over active data, and TRANSFER.
include "adjoin.f90"

module model
  implicit none
  real(8), pointer :: grid(:, :) => null()
  real(4), pointer :: odd(:) => null()
  type state
    real(8), allocatable :: u(:)
  end type
  interface
    subroutine grow__adjoin_fwddiff(f, x, dx, y, dy)
      external :: f
      real(8) :: x(:), dx(:)
      real(8), allocatable :: y(:), dy(:)
    end subroutine
    subroutine extend__adjoin_fwddiff(f, s, ds)
      import :: state
      external :: f
      class(state) :: s, ds
    end subroutine
  end interface
contains
  real(8) function workspaces(x)
    real(8), intent(in) :: x(:)
    if (associated(grid)) deallocate(grid, odd)
    allocate(grid(0:size(x) - 1, 2))
    allocate(odd(3), source=2.0)
    grid(:, 1) = x * x
    grid(:, 2) = x * odd(3)
    workspaces = sum(grid(:, 1) * grid(:, 2))
  end function

  real(8) function noisy(x)
    real(8), intent(in) :: x(:)
    real(8) :: work(size(x))
    integer :: n, i
    call random_seed(size=n)
    call random_seed(put=[(7 + i, i = 1, n)])
    work = x * x
    noisy = work(1)
    call random_number(work)
    work = work * x
    noisy = noisy + sum(exp(work))
  end function

  real(8) function repacked(x)
    real(8), intent(in) :: x(:)
    complex(8) :: z(2)
    z = transfer(x, z)
    repacked = aimag(z(1) * z(2))
  end function

  subroutine grow(x, y)
    real(8), intent(in) :: x(:)
    real(8), allocatable, intent(out) :: y(:)
    allocate(y(2:size(x) + 1))
    y = x**2
  end subroutine

  subroutine extend(s)
    class(state) :: s
    real(8), allocatable :: longer(:)
    allocate(longer(size(s%u) + 1))
    longer(2:) = s%u
    longer(1) = s%u(1) * s%u(2)
    call move_alloc(longer, s%u)
  end subroutine
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [0.3d0, 0.5d0, 1.2d0, -0.7d0], g(4), table(2, 4) = 1, d_table(2, 4) = 3
  real(8), allocatable :: y(:), dy(:)
  type(state) :: s, ds
  g = 0; call adjoin_gradient(workspaces, x, g); deallocate(grid, odd); call verdict(workspaces, x, g)
  g = 0; call adjoin_gradient(noisy, x, g); call verdict(noisy, x, g)
  g = 0; call adjoin_gradient(repacked, x, g); call verdict(repacked, x, g)

  call grow__adjoin_fwddiff(grow, table(1, :), d_table(2, :), y, dy)
  if (lbound(dy, 1) /= 2 .or. size(dy) /= 4) error stop "the shadow has other bounds"
  if (any(dy /= 6)) error stop "wrong tangents"
  s%u = [2, 3]; ds%u = [1, 10]
  call extend__adjoin_fwddiff(extend, s, ds)
  if (size(ds%u) /= 3) error stop "the component's shadow has another size"
  if (any(ds%u /= [23, 1, 10])) error stop "wrong tangents of a component"
contains
  include "check.inc"
end program
