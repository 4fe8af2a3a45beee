! A solver's object is made inside the function, with default values, a work array and two procedure pointers.
include "adjoin.f90"

module solver
  implicit none
  type stepper
    real(8) :: step = 0.5d0
    real(8), allocatable :: work(:)
    procedure(decay), pointer :: slope => null(), observer => null()
  end type
  real(8) :: rate
contains
  real(8) function decay(me, y)
    class(stepper), intent(in) :: me
    real(8), intent(in) :: y
    decay = -rate * y
  end function

  subroutine prepare(me)
    class(stepper), intent(out) :: me
    me%slope => decay
    allocate (me%work(1))
  end subroutine

  real(8) function final_state(p)
    real(8), intent(in) :: p(:)
    type(stepper) :: s
    integer :: i
    rate = p(1)
    call prepare(s)
    s%work = p(2)
    do i = 1, 2
      s%work(1) = s%work(1) + s%step * s%slope(s%work(1))
    end do
    final_state = merge(0d0, s%work(1), associated(s%observer))
  end function
end module

program main
  use adjoin
  use solver
  real(8) :: g(2) = 0
  call adjoin_gradient(final_state, [1d0, 4d0], g)
  if (any(g /= [-2d0, 0.25d0])) error stop "wrong"
end program
