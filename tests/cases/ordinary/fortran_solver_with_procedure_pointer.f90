! A solver's type holds a procedure pointer, nested work arrays and a list of its own type. Pointers remap an array.
include "adjoin.f90"

module model
  implicit none
  type stage
    real(8), allocatable :: slope(:)
  end type
  type node
    real(8) :: value
    type(node), allocatable :: next
  end type
  type solver
    procedure(rate), pointer, nopass :: f => null()
    type(stage) :: stages(2)
    type(node), allocatable :: history
    character(:), allocatable :: name
  end type
  abstract interface
    function rate(y)
      real(8), intent(in) :: y(:)
      real(8), allocatable :: rate(:)
    end function
  end interface
contains
  function decay(y)
    real(8), intent(in) :: y(:)
    real(8), allocatable :: decay(:)
    decay = -y * cshift(y, 1)
  end function

  type(solver) function make()
    make%f => decay
    make%name = "heun"
  end function

  real(8) function final_state(x)
    real(8), intent(in) :: x(:)
    type(solver) :: s, saved
    type(node), allocatable :: newest
    real(8), allocatable, target :: y(:)
    real(8), pointer :: grid(:, :), shifted(:)
    integer :: step
    s = make()
    y = x
    do step = 1, 3
      s%stages(1)%slope = s%f(y)
      s%stages(2)%slope = s%f(y + 0.1d0 * s%stages(1)%slope)
      y = y + 0.05d0 * (s%stages(1)%slope + s%stages(2)%slope)
      allocate(newest)
      newest%value = y(step)
      call move_alloc(s%history, newest%next)
      call move_alloc(newest, s%history)
    end do
    saved = s
    s%history%next%value = 0
    grid(1:2, 1:2) => y
    shifted(0:) => y
    final_state = saved%history%next%value * saved%stages(2)%slope(1) + grid(2, 1) * shifted(3) * len(saved%name)
  end function
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [1.3d0, 0.8d0, 0.45d0, 2.1d0], g(4) = 0
  call adjoin_gradient(final_state, x, g)
  call verdict(final_state, x, g)
contains
  include "check.inc"
end program
