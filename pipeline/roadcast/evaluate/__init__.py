"""How good the forecasts are: backtests and their metrics."""
