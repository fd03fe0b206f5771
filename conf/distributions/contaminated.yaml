# @package grid.noise
# A standard normal, of which a share is replaced by a normal with SD 10.
clean: normal()
one_percent: mixture([normal(), normal(sd=10)], [0.99, 0.01])
five_percent: mixture([normal(), normal(sd=10)], [0.95, 0.05])
ten_percent: mixture([normal(), normal(sd=10)], [0.9, 0.1])
