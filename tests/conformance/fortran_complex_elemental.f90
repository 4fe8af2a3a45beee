! Mixes complex arithmetic, elemental and recursive functions, and the scalar intrinsics.
module model
  implicit none
  real(8), parameter :: point(*) = [0.3d0, 1.2d0, -0.7d0, 0.9d0]
contains
  elemental complex(8) function impedance(resistance, frequency)
    real(8), intent(in) :: resistance, frequency
    impedance = resistance / cmplx(1, resistance * frequency, 8) + exp(cmplx(0, frequency, 8))
  end function

  recursive function ladder(rungs) result(total)
    complex(8), intent(in) :: rungs(:)
    complex(8) :: total
    total = rungs(1)
    if (size(rungs) > 1) total = total + 1 / (2 + ladder(rungs(2:)))
  end function

  real(8) function f(x)
    real(8), intent(in) :: x(:)
    complex(8) :: z
    z = ladder(impedance(x, x(2)))
    f = abs(z) + aimag(conjg(z) * sqrt(z)) + real(z**size(x))
    f = f + sign(x(1), x(3)) * max(x(2), x(4)) + mod(5 * x(2), x(4)) + atan2(x(3), x(1)) * erf(x(4)) + x(2)**x(1)
  end function
end module

include "case.inc"
