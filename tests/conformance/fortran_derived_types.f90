! Keeps state in a type with an allocatable component, integers beside its reals, and a list of pointers.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0]

  type particle
    integer :: kicks = 0
    real(8) :: position = 0, velocity = 0.1d0
  end type

  type chain
    real(8) :: stiffness
    type(particle), allocatable :: particles(:)
  end type

  type sample
    real(8) :: energy
    type(sample), pointer :: earlier => null()
  end type
contains
  subroutine advance(springs, h)
    type(chain), intent(inout) :: springs
    real(8), intent(in) :: h
    integer :: i
    associate (p => springs%particles)
      do i = 2, size(p)
        p(i)%velocity = p(i)%velocity - h * springs%stiffness * sin(p(i)%position - p(i - 1)%position)
        p(i)%kicks = p(i)%kicks + 1
      end do
      p%position = p%position + h * p%velocity
    end associate
  end subroutine

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    type(chain) :: springs
    type(sample), pointer :: latest, node
    integer :: i
    springs%stiffness = 1 + x(1)**2
    allocate(springs%particles(size(x)), source=particle())
    springs%particles%position = x
    latest => null()
    do i = 1, 5
      call advance(springs, 0.2d0)
      allocate(node, source=sample(sum(springs%particles%velocity**2) / springs%particles(2)%kicks, latest))
      latest => node
    end do
    f = 0
    do while (associated(latest))
      f = 0.5d0 * f + latest%energy
      node => latest
      latest => latest%earlier
      deallocate(node)
    end do
  end function
end module

include "case.inc"
