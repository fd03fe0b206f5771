"""The mathematics of resampling, for any statistic that is given as a callable."""
