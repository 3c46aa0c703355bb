# frozen_string_literal: true

# Has Minitest report each test, and skip those of the files that are left out.
module GitAgentReporting
  module ForMinitest
    # A spec's `it "halves"` defines `test_0001_halves`, whose number moves when an example is added before it.
    SPEC_PREFIX = /\Atest_\d{4,}_/

    class << self
      # Starts to report what `reporter` is told. Any later reporter belongs to a test.
      def follow(reporter)
        @reporter = reporter
        # A test may change the current folder.
        @folder = Dir.pwd
        @ids = {}
        ::Minitest::Runnable.runnables.each { |suite| name_tests(suite) }
        ::Minitest::Test.singleton_class.prepend(Selection)
      end

      def name_tests(suite)
        times_used = Hash.new(0)
        suite.public_instance_methods.map(&:to_s).grep(/\Atest_/).sort.each do |method|
          title = method.sub(SPEC_PREFIX, "")
          # Two examples of a spec may have one title, and then count as cases of one test.
          times = times_used[title] += 1
          id = [path_of(suite, method), "#{suite.name}::#{title}", title, times > 1 ? " ##{times}" : ""]
          @ids[[suite.name, method]] = id
        end
      end

      def path_of(suite, method)
        file, = suite.instance_method(method).source_location
        file ? GitAgentReporting.path_in_repository(file, @folder) : ""
      end

      # Tests are looked up by name, because a result from another process has no more than that.
      def report(reporter, status, suite_name, method)
        return unless reporter.equal?(@reporter)

        id = @ids.fetch([suite_name, method]) { ["", "#{suite_name}::#{method}", method, ""] }
        GitAgentReporting.report_test(status, id)
      end

      def status_of(result)
        return "skipped" if result.skipped?

        result.passed? ? "passed" : "failed"
      end
    end

    module Selection
      def runnable_methods
        super.reject { |method| GitAgentReporting.left_out?(ForMinitest.path_of(self, method)) }
      end
    end

    module Reporter
      def start
        GitAgentReporting.attempt { ForMinitest.follow(self) if GitAgentReporting.claim }
        super
      end

      # The test stays failed if the process ends inside it.
      def prerecord(suite, method)
        GitAgentReporting.attempt { ForMinitest.report(self, "failed", suite.name, method) }
        super
      end

      def record(result)
        GitAgentReporting.attempt do
          ForMinitest.report(self, ForMinitest.status_of(result), result.klass, result.name)
        end
        super
      end
    end

    ::Minitest::CompositeReporter.prepend(Reporter)
  end
end
