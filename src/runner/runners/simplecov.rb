# frozen_string_literal: true

# Keeps SimpleCov from starting in a partial run, which it would slow down and fail for missing its floor.
module GitAgentReporting
  module ForSimpleCov
    def start(*); end
  end

  ::SimpleCov.singleton_class.prepend(ForSimpleCov) if partial? && !ENV.key?(CLAIM)
end
