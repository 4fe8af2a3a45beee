! Grows allocatables by assignment and by move_alloc, and returns one from a function.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0]
contains
  function neighbour_products(a) result(products)
    real(8), intent(in) :: a(:)
    real(8), allocatable :: products(:)
    products = a(2:) * a(:size(a) - 1)
  end function

  subroutine append(list, item)
    real(8), allocatable, intent(inout) :: list(:)
    real(8), intent(in) :: item
    real(8), allocatable :: longer(:)
    allocate(longer(size(list) + 1))
    longer(:size(list)) = list
    longer(size(longer)) = item
    call move_alloc(longer, list)
  end subroutine

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    real(8), allocatable :: history(:)
    integer :: i
    allocate(history, source=x)
    do i = 1, size(x)
      history = [history, sin(history(i) * history(size(history)))]
      call append(history, x(i) + history(i + 1)**2)
    end do
    history = neighbour_products(history)
    f = sum(history)
    deallocate(history)
  end function
end module

include "case.inc"
