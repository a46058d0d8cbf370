// A client of `sim replay` and `sim serve`. Needs OkHttp, kotlinx.coroutines, and the org.json that Android has.
// In Compose: val twin by client.twin.collectAsState(). From the emulator, this machine is ws://10.0.2.2:8765.

import java.io.IOException
import kotlinx.coroutines.flow.MutableStateFlow
import kotlinx.coroutines.flow.StateFlow
import kotlinx.coroutines.flow.update
import okhttp3.OkHttpClient
import okhttp3.Request
import okhttp3.Response
import okhttp3.WebSocket
import okhttp3.WebSocketListener
import org.json.JSONObject

data class Animation(val layer: String, val severity: Int?, val emphasis: Boolean, val startedMs: Long)

data class Twin(
    val context: Map<String, JSONObject> = emptyMap(),
    val actions: Map<String, JSONObject> = emptyMap(),
    val animations: Map<String, Animation> = emptyMap(),
)

/**
 * Keeps [twin] up to date, and makes a lost connection again. The callbacks run in OkHttp's thread.
 * [log] gets each line of [shown]. [onEnd] gets null at the stream's end, or why it was out of reach for [patienceMs].
 */
class ReplayClient(
    private val http: OkHttpClient,
    private val url: String,
    private val token: String? = null,
    private val patienceMs: Long = 30_000,
    private val log: (String) -> Unit = {},
    private val onEach: ReplayClient.(JSONObject) -> Unit = {},
    private val onEnd: (Throwable?) -> Unit = {},
) : WebSocketListener() {
    private val state = MutableStateFlow(Twin())
    val twin: StateFlow<Twin> = state

    @Volatile var tMs = 0L
        private set

    @Volatile private var socket: WebSocket? = null

    @Volatile private var ended = false

    @Volatile private var originMs = Long.MAX_VALUE
    private var atEnd = false
    private var loggedMs = 0L
    private var lostMs: Long? = nowMs()

    init {
        connect()
    }

    /** Sends a control, such as send("advance", "to_ms" to 500). Returns false if there is no connection. */
    fun send(type: String, vararg fields: Pair<String, Any>): Boolean {
        if (type == "advance") originMs = Long.MAX_VALUE // The drive's clock has stood still.
        val message = JSONObject(mapOf("type" to type, *fields)).putOpt("token", token)
        // It is not kept for later: a warning that comes seconds late is a wrong one.
        return socket?.send(message.toString()) ?: false
    }

    /** Calls an Action, for what was seen at [observedMs], or else in the latest message. */
    fun call(tool: String, arguments: JSONObject, observedMs: Long = tMs) =
        send("action", "tool" to tool, "arguments" to arguments, "observed_ms" to observedMs)

    fun seek(tMs: Long) = send("seek", "t_ms" to tMs)

    /** Logs a message once it is on the screen, for `sim import LOG --against REC`. */
    @Synchronized
    fun shown(message: JSONObject) {
        loggedMs = maxOf(loggedMs, tMs, if (originMs == Long.MAX_VALUE) 0 else nowMs() - originMs)
        log(JSONObject(message.toString()).put("t_ms", loggedMs).toString())
    }

    fun close() {
        ended = true
        socket?.close(1000, null)
    }

    private fun connect() {
        if (!ended) http.newWebSocket(Request.Builder().url(url).build(), this)
    }

    override fun onOpen(webSocket: WebSocket, response: Response) {
        socket = webSocket
        lostMs = null
        if (ended) close()
    }

    override fun onMessage(webSocket: WebSocket, text: String) {
        val message = JSONObject(text)
        val type = message.getString("type")
        atEnd = type == "end"
        tMs = message.optLong("t_ms", tMs)
        // The quickest message so far tells when the drive's time 0 was, so a backlog shows in the log as lateness.
        originMs = if (type == "snapshot" || type == "status") nowMs() - tMs else minOf(originMs, nowMs() - tMs)
        state.update { it.after(message) }
        onEach(message)
    }

    override fun onClosing(webSocket: WebSocket, code: Int, reason: String) {
        if (code != 1000) return onFailure(webSocket.apply { close(1000, null) }, IOException("closed: $code"), null)
        close()
        onEnd(null)
    }

    override fun onFailure(webSocket: WebSocket, t: Throwable, response: Response?) {
        socket = null
        val sinceMs = lostMs ?: nowMs().also { lostMs = it }
        if (ended) return
        if (atEnd) return onEnd(null)
        // Anything but an IOException was thrown by a callback, and would be thrown again.
        if (t !is IOException || nowMs() - sinceMs > patienceMs) return onEnd(t)
        Thread.sleep(RETRY_MS)
        connect()
    }
}

private const val RETRY_MS = 250L

private fun nowMs() = System.nanoTime() / 1_000_000

private fun Twin.after(message: JSONObject): Twin {
    val tool = message.optString("tool")
    return when (message.getString("type")) {
        "snapshot" -> {
            val running = message.getJSONArray("animations").run { List(length(), ::getJSONObject) }
            Twin(
                message.getJSONObject("context").byTool(),
                message.getJSONObject("actions").byTool(),
                running.associate { it.getString("tool") to it.animation(it.getLong("started_ms")) },
            )
        }
        "context" -> copy(context = context + (tool to message.getJSONObject("state")))
        "action" ->
            if (message.has("error")) this else copy(actions = actions + (tool to message.getJSONObject("arguments")))
        "animation" -> when (message.getString("event")) {
            "start" -> copy(animations = animations + (tool to message.animation(message.getLong("t_ms"))))
            "update" -> copy(animations = animations + (tool to message.animation(animations.getValue(tool).startedMs)))
            else -> copy(animations = animations - tool)
        }
        else -> this
    }
}

private fun JSONObject.byTool() = keys().asSequence().map { "$it" }.associateWith(::getJSONObject)

private fun JSONObject.animation(startedMs: Long) =
    Animation(getString("layer"), if (isNull("severity")) null else getInt("severity"), getBoolean("emphasis"), startedMs)
