! Calls type-bound procedures of polymorphic arguments, which go through flang's tables of bindings.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0]

  type spring
    real(8) :: stiffness
  contains
    procedure :: force => linear_force
  end type

  type, extends(spring) :: hardening_spring
    real(8) :: cubic
  contains
    procedure :: force => hardening_force
  end type
contains
  real(8) function linear_force(self, stretch)
    class(spring), intent(in) :: self
    real(8), intent(in) :: stretch
    linear_force = -self%stiffness * stretch
  end function

  real(8) function hardening_force(self, stretch)
    class(hardening_spring), intent(in) :: self
    real(8), intent(in) :: stretch
    hardening_force = self%spring%force(stretch) - self%cubic * stretch**3
  end function

  real(8) function swing(law, start) result(position)
    class(spring), intent(in) :: law
    real(8), intent(in) :: start
    real(8) :: velocity
    integer :: i
    position = start
    velocity = 0
    do i = 1, 20
      velocity = velocity + 0.1d0 * law%force(position)
      position = position + 0.1d0 * velocity
    end do
  end function

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    f = swing(hardening_spring(x(2), x(1)), swing(spring(x(4)), x(3)))
  end function
end module

include "case.inc"
