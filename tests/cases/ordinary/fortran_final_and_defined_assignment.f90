! Final procedures and a component's defined assignment run as often as they do in the function, with their effects.
include "adjoin.f90"

module model
  implicit none
  real(8) :: tally
  type account
    real(8), allocatable :: entries(:)
  contains
    final :: close_account
  end type
  type doubler
    real(8) :: value = 0
  contains
    procedure :: set
    generic :: assignment(=) => set
  end type
  type ledger
    type(account) :: cash
    type(doubler) :: rate
    type(account), allocatable :: loan
  end type
contains
  subroutine close_account(self)
    type(account), intent(inout) :: self
    if (allocated(self%entries)) tally = 0.5d0 * tally + sum(self%entries**2)
  end subroutine

  subroutine set(to, from)
    class(doubler), intent(out) :: to
    type(doubler), intent(in) :: from
    to%value = 2 * from%value
  end subroutine

  subroutine trade(x)
    real(8), intent(in) :: x(:)
    type(ledger) :: first, second
    first%cash%entries = x(1:2)
    first%rate%value = x(3)
    allocate(first%loan)
    first%loan%entries = x(2:4)
    second%cash%entries = sin(x)
    second = first
    second%cash%entries = second%cash%entries * second%rate%value
    deallocate(first%loan)
  end subroutine

  real(8) function balance(x)
    real(8), intent(in) :: x(:)
    tally = 0
    call trade(x)
    balance = tally
  end function
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [1.3d0, 0.8d0, 0.45d0, 2.1d0], g(4) = 0
  call adjoin_gradient(balance, x, g)
  call verdict(balance, x, g)
contains
  include "check.inc"
end program
