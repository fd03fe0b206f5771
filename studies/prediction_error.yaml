description: Prediction error and prediction intervals, on fresh and on shifted test data
# After Spicker, Monte Carlo Simulation Techniques. The true curve is slightly bent. A straight
# line does well where it was trained, but its intervals fail when x shifts. Those of the
# quadratic model cover 95% of new responses anywhere, at the price of their width.
seed: 1
replicates: 5000

grid:
  n: [25, 100]
  shift: [0, 2]             # the mean of x in the test data
  model:
    line: y ~ x
    quadratic: y ~ x + I(x**2)

data:
  x: draw(normal(), n)
  y: x + 0.2 * x**2 + draw(normal(), n)
  x_new: draw(normal(mean=shift), 200)
  y_new: x_new + 0.2 * x_new**2 + draw(normal(), 200)
  fit: ols(model)
  predicted: 'predict(fit, {"x": x_new}, interval="prediction")'

methods:
  training error: mean(fit.residuals**2)
  test error: mean((y_new - predicted.estimate)**2)
  share covered: mean(predicted.lower <= y_new <= predicted.upper)
  interval width: mean(predicted.upper - predicted.lower)

measures: [mean]
