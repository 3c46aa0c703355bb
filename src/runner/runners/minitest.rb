# frozen_string_literal: true

# Has Minitest report each test, and run only what is selected.
module GitAgentReporting
  module ForMinitest
    # A spec's `it "halves"` defines `test_0001_halves`, whose number moves when an example is added before it.
    SPEC_PREFIX = /\Atest_\d{4,}_/

    class << self
      # Whether a test has failed, and whether the tests were interrupted.
      attr_accessor :failed, :interrupted

      # Starts to report what `reporter` is told. Any later reporter belongs to a test.
      def follow(reporter)
        @reporter = reporter
        # A test may change the current folder.
        @folder = Dir.pwd
        @ids = {}
        ::Minitest::Runnable.runnables.each { |suite| name_tests(suite) }
        ::Minitest::Test.singleton_class.prepend(Selection)
        count = @ids.values.count { |path, _, title| GitAgentReporting.selected?(path, title) }
        GitAgentReporting.report("planned", count)
        # Minitest may end a run of no tests without a report.
        GitAgentReporting.report("finished") if count.zero?
      end

      def following?(reporter)
        reporter.equal?(@reporter)
      end

      def selected?(suite, method)
        path, _, title = @ids[[suite.name, method.to_s]]
        path.nil? || GitAgentReporting.selected?(path, title)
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
        return unless following?(reporter)

        id = @ids.fetch([suite_name, method]) { ["", "#{suite_name}::#{method}", method, ""] }
        GitAgentReporting.report("test", status, *id)
      end

      def status_of(result)
        return "skipped" if result.skipped?

        result.passed? ? "passed" : "failed"
      end
    end

    module Selection
      def runnable_methods
        super.select { |method| ForMinitest.selected?(self, method) }
      end

      # Minitest has no way to stop at a failure, so the tests after one are passed over.
      def run_one_method(_suite, _method, reporter)
        super unless FAILS_FAST && ForMinitest.failed && ForMinitest.following?(reporter)
      end

      # Minitest swallows an interrupt, and then reports as if all tests had run.
      def with_info_handler(*)
        super
      rescue Interrupt
        ForMinitest.interrupted = true
        raise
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
          ForMinitest.failed ||= ForMinitest.following?(self) && ForMinitest.status_of(result) == "failed"
        end
        super
      end

      def report
        GitAgentReporting.report("finished") if ForMinitest.following?(self) && !ForMinitest.interrupted
        super
      end
    end

    ::Minitest::CompositeReporter.prepend(Reporter)
  end
end
