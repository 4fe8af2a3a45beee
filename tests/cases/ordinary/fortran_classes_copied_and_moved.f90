! Classes with allocatable parts are allocated, copied, moved and destroyed, by their dynamic types.
include "adjoin.f90"

module model
  implicit none
  type, abstract :: shape
    real(8) :: density = 2
    real(8), allocatable :: offsets(:)
  contains
    procedure(measure), deferred :: area
  end type
  abstract interface
    real(8) function measure(self)
      import :: shape
      class(shape), intent(in) :: self
    end function
  end interface
  type, extends(shape) :: disc
    real(8) :: radius = 1
  contains
    procedure :: area => disc_area
  end type
  type, extends(shape) :: polygon
    real(8), allocatable :: sides(:)
  contains
    procedure :: area => polygon_area
  end type
  type holder
    class(shape), allocatable :: item
  end type
contains
  real(8) function disc_area(self)
    class(disc), intent(in) :: self
    disc_area = 3 * self%radius**2 * self%density
  end function

  real(8) function polygon_area(self)
    class(polygon), intent(in) :: self
    polygon_area = product(self%sides) * self%density + sum(self%offsets**2)
  end function

  real(8) function mass(x)
    real(8), intent(in) :: x(:)
    type(holder), allocatable :: parts(:), copies(:)
    class(shape), allocatable :: spare
    integer :: i
    allocate(parts(3))
    allocate(disc :: parts(1)%item)
    parts(1)%item%density = x(1)
    parts(2)%item = polygon(density=x(2), offsets=x(1:2), sides=x(2:4))
    allocate(spare, source=parts(2)%item)
    spare%offsets = spare%offsets * x(4)
    call move_alloc(spare, parts(3)%item)
    spare = disc(radius=x(3))
    copies = parts
    parts(2)%item%offsets = 0
    copies = [copies, holder(spare)]
    deallocate(parts)
    mass = 0
    do i = 1, size(copies)
      mass = mass + i * copies(i)%item%area()
      select type (item => copies(i)%item)
      type is (disc)
        mass = mass + sin(item%radius)
      class is (polygon)
        mass = mass + sin(item%sides(1))
      end select
      if (same_type_as(copies(i)%item, spare)) mass = mass * x(1)
    end do
  end function
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [1.3d0, 0.8d0, 0.45d0, 2.1d0], g(4) = 0
  call adjoin_gradient(mass, x, g)
  call verdict(mass, x, g)
contains
  include "check.inc"
end program
