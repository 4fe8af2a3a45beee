! The routines of ieee_arithmetic, and text and clocks beside active data.
include "adjoin.f90"

module model
  use, intrinsic :: ieee_arithmetic
  implicit none
  type run
    character(16) :: method
    real(8) :: started, state(4)
    integer :: ticks
  end type
contains
  real(8) function guarded(x) result(y)
    real(8), intent(in) :: x(:)
    type(run) :: r
    character(:), allocatable :: label
    r%method = "  Euler"; r%state = x**2
    call cpu_time(r%started)
    call system_clock(r%ticks)
    label = trim(adjustl(r%method)) // repeat("!", size(x))
    write (r%method, "(a,i1)") "rk", size(x)
    y = sum(r%state) * (index(label, "!") + len_trim(r%method) + scan(label, "lr") + verify(label, "E"))
    if (r%method == "rk4") y = y * x(1)
    if (ieee_is_nan(y) .or. .not. ieee_is_finite(y)) error stop "not finite"
    y = y + ieee_copy_sign(x(1), -x(2)) + ieee_fma(x(1), x(2), x(3)) + ieee_max_num(x(1), x(2)) + ieee_min_mag(x(3), x(4))
    y = y + ieee_rem(x(4), x(2)) + ieee_scalb(x(3), 2) + ieee_rint(x(1)) + ieee_logb(x(4)) + ieee_next_after(x(1), 9d0) * x(2)
    y = y + min(x(2), ieee_value(y, ieee_positive_inf)) + ieee_next_up(x(3))**2
    if (ieee_class(x(1)) == ieee_positive_normal .and. ieee_is_normal(x(2))) y = y + x(3)
  end function
end module

program main
  use adjoin
  use model
  implicit none
  real(8) :: x(4) = [1.3d0, 0.8d0, 0.45d0, 2.1d0], g(4) = 0
  call adjoin_gradient(guarded, x, g)
  call verdict(guarded, x, g)
contains
  include "check.inc"
end program
