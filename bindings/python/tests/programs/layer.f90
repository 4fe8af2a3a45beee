module model
contains
  real(8) function layer(m, n, a, x, gain, y)
    integer, intent(in) :: m, n
    real(8), intent(in) :: a(m, n), x(n), gain
    real(8), intent(out) :: y(m)
    y = tanh(matmul(a, x))
    layer = gain * sum(y)
  end function
end module
